"""The API's endpoints, as the generated OpenAPI schema lists them."""

from hotels.api.schema import API_ROOT, generate_schema


def get_operations():
    """Return each operation by a key such as `POST events/`."""
    return {
        f"{method.upper()} {path.removeprefix(API_ROOT)}": operation
        for path, operations in generate_schema()["paths"].items()
        for method, operation in operations.items()
    }

"""Optimistic locking for the admin's model forms."""

from typing import TYPE_CHECKING, Any

from django import forms

from recommender.digests import compute_digest

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm


class VersionedForm(ModelForm):
    """Rejects a save that would overwrite a value which changed after the form was rendered.

    Bind it inside a transaction, as the admin does, because it locks the instance's row.
    """

    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any = None, *args: Any, instance: Any = None, **kwargs: Any) -> None:
        self._is_stored = instance is not None and not instance._state.adding
        if self._is_stored and data is not None:
            rows = type(instance)._base_manager.select_for_update(no_key=True)
            instance.refresh_from_db(from_queryset=rows)
        super().__init__(data, *args, instance=instance, **kwargs)  # type: ignore[misc]
        if self._is_stored and data is None:
            self.initial["version"] = " ".join(self._digest_fields().values())

    def _digest_fields(self) -> dict[str, str]:
        """Return a digest of each field's stored value."""
        return {
            name: compute_digest(name, repr(self.get_initial_for_field(field, name)))
            for name, field in self.fields.items()
            if name != "version"
        }

    @property
    def changed_data(self) -> list[str]:
        fields: list[Any] = [field for field in self if field.name != "version"]
        return [field.name for field in fields if field._has_changed()]

    def clean(self) -> Any:
        if self._is_stored and (rendered_digests := self.cleaned_data.get("version", "").split()):
            digests = self._digest_fields()
            # A repeated submission equals the stored values, and is no conflict.
            if labels := [
                str(self[name].label)
                for name in self.changed_data
                if digests[name] not in rendered_digests
            ]:
                self.add_error(
                    None,
                    f"Not saved, because these changed after you opened the form: "
                    f"{', '.join(labels)}. Open the page again, and repeat your edit.",
                )
        return super().clean()

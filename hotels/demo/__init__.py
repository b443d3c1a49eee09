"""Generated hotels, rates and visitors for the demo, the tests and the benchmarks."""

from hotels.demo.rows import generate_hotel_rows
from hotels.demo.storage import create_demo_hotels

__all__ = ["create_demo_hotels", "generate_hotel_rows"]

"""Django's command-line entry point."""

#!/usr/bin/env python3
from config.cli import main

if __name__ == "__main__":
    main()

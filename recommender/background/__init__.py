"""Background work: posterior updates and periodic jobs, in threads or in Celery workers."""

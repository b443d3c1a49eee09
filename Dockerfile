FROM python:3.15-slim-trixie

ENV PYTHONUNBUFFERED=1 INNKLING_DATA_DIR=/data
RUN useradd --create-home innkling && install -d -m 700 -o innkling /data

WORKDIR /app
COPY requirements.txt .
# A missing wheel must fail the build: NumPy compiled here would have no BLAS.
RUN pip install --no-cache-dir --only-binary :all: -r requirements.txt
COPY manage.py .
COPY config config
COPY hotels hotels
COPY operations operations
COPY recommender recommender
COPY templates templates
COPY trips trips
COPY users users
RUN python -m compileall -q .

USER innkling
VOLUME /data
EXPOSE 8000
CMD ["python", "manage.py", "serve", "--host", "0.0.0.0", "--port", "8000"]

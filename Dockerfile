FROM python:3.11.14-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/swing && /opt/swing/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.14-slim-bookworm
COPY --from=build /opt/swing /opt/swing
RUN useradd --create-home --uid 10001 swing
USER 10001
WORKDIR /home/swing
ENV PATH=/opt/swing/bin:$PATH \
    NUMBA_CACHE_DIR=/home/swing/numba \
    PYTHONUNBUFFERED=1

# Compile the kernels now, so that a new container does not spend its first minute on it.
RUN swing simulate --requests 20000 --clicked 0.2 --outcomes 0.1 -o warm.jsonl \
    && swing replay warm.jsonl \
    && rm warm.jsonl

ENTRYPOINT ["swing"]
CMD ["--help"]

# One image for every service. Build from the checkout's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/clustknn \
    && /opt/clustknn/bin/pip install --no-cache-dir --constraint constraints.txt ".[api]"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home clustknn \
    && install --directory --owner clustknn /var/cache/clustknn
COPY --from=build /opt/clustknn /opt/clustknn
# With a volume on /var/cache/clustknn, kernels are compiled once and data sets are downloaded once.
ENV PATH=/opt/clustknn/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/clustknn/numba \
    CLUSTKNN_DATA_DIR=/var/cache/clustknn/data
USER 10001
ENTRYPOINT ["clustknn"]
CMD ["--help"]

# docker build --tag alphafuse --build-arg MODELS="intfloat/e5-small-v2" .    See docs/deployment.md.
ARG MODELS="sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

FROM python:3.14-slim AS exporter
ARG MODELS
ARG RERANKERS=
WORKDIR /src
COPY requirements.lock .
RUN pip install --no-cache-dir --constraint requirements.lock --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install --no-cache-dir --constraint requirements.lock . && deploy/export-models.sh /opt/alphafuse

FROM python:3.14-slim AS installer
ARG MODELS
WORKDIR /src
COPY . .
COPY --from=exporter /opt/alphafuse /opt/alphafuse
RUN deploy/install.sh /opt/alphafuse

FROM python:3.14-slim
COPY --from=installer /opt/alphafuse /opt/alphafuse
RUN useradd --uid 10001 --no-create-home alphafuse && install --directory --owner 10001 /data
ENV PATH=/opt/alphafuse/bin:$PATH ALPHAFUSE_DATA=/data ALPHAFUSE_HOST=0.0.0.0
USER 10001
VOLUME /data
EXPOSE 50051 9200
ENTRYPOINT ["alphafuse"]
CMD ["serve"]

# Any base with Python 3.14 and its venv module will do.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
# For --scheduler, build with --build-arg EXTRAS='[dask]'.
ARG EXTRAS=""
COPY . /source
RUN python3 -m venv /opt/glen \
    && /opt/glen/bin/pip install --no-cache-dir -c /source/constraints.txt "/source${EXTRAS}" \
    && /opt/glen/bin/pip uninstall --yes pip \
    && find /opt/glen -type d -name tests -prune -exec rm -r {} +
RUN NUMBA_CACHE_DIR=/opt/glen/cache/numba MPLCONFIGDIR=/opt/glen/cache/matplotlib \
    /opt/glen/bin/python /source/container/warm_up.py \
    && install -m 755 /source/container/entrypoint /opt/glen/bin/entrypoint \
    && chmod -R a+rX /opt/glen

FROM ${BASE}
ARG VERSION=0.2.0
ARG REVISION=unknown
LABEL org.opencontainers.image.title="glen_bids" \
      org.opencontainers.image.description="Find the brain subnetworks tied to a phenotype" \
      org.opencontainers.image.licenses="BSD-3-Clause AND GPL-2.0-or-later" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=build /opt/glen /opt/glen
ENV PATH=/opt/glen/bin:$PATH LANG=C.UTF-8
USER 1000:1000
ENTRYPOINT ["/opt/glen/bin/entrypoint"]
CMD ["--help"]

ARG PYTHON=python:3.11.13-slim-bookworm

FROM ${PYTHON} AS build
# Faust has no wheel for arm64, and compiles there.
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
RUN python -m venv /opt/vedette
COPY . /source
ARG EXTRAS=worker,console
RUN /opt/vedette/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM ${PYTHON}
COPY --from=build /opt/vedette /opt/vedette
RUN useradd --uid 10001 --create-home vedette && install --directory --owner vedette /var/lib/vedette
ENV PATH=/opt/vedette/bin:$PATH
USER 10001
WORKDIR /home/vedette
# Proves the install, and compiles the kernels now, so that containers start at once.
COPY examples/demo.pcap.gz .
RUN vedette detect demo.pcap.gz
CMD ["vedette", "--help"]

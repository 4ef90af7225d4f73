FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY gateway gateway
RUN python -m venv /opt/gateway && /opt/gateway/bin/pip install --no-cache-dir -c requirements.lock .

FROM python:3.15-slim
COPY --from=build /opt/gateway /opt/gateway
COPY config/gateway.yaml /etc/gateway/gateway.yaml
ENV PATH=/opt/gateway/bin:$PATH GATEWAY_STATE_DIR=/var/lib/gateway
# For the usage file and captures, as the config's folder is mounted read-only.
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/gateway
VOLUME /var/lib/gateway
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Not the admin port, which `docker run -P` would then publish.
EXPOSE 8080
# http.client, because urllib would send the probe to the HTTP_PROXY that is meant for the upstream.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8081', timeout=3); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["gateway"]
CMD ["serve", "--config", "/etc/gateway/gateway.yaml", "--listen", "0.0.0.0:8080", "--admin-listen", "0.0.0.0:8081"]

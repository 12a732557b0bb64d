# As jaegertracing/jaeger: it runs as user 10001, and /tmp is a volume.
FROM scratch
COPY root /
ENV PATH=/bin JAEGER_LISTEN_HOST=0.0.0.0
RUN mkdir -m 1777 /tmp && mkdir -p /cmd/jaeger && ln -s /bin/jaeger /cmd/jaeger/jaeger-linux
USER 10001
VOLUME /tmp
ENTRYPOINT ["/cmd/jaeger/jaeger-linux"]

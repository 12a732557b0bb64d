# As the official Flink image: it runs as `flink`, who owns only /opt/flink, and has no volume.
FROM scratch
COPY root /
COPY flink-entry-point /docker-entrypoint.sh
ENV PATH=/bin:/opt/java/bin FLINK_HOME=/opt/flink
RUN mkdir -m 1777 /tmp && \
    echo 'flink:x:9999:9999::/opt/flink:/bin/sh' >>/etc/passwd && echo 'flink:x:9999:' >>/etc/group && \
    chown flink:flink /opt/flink
USER flink
WORKDIR /opt/flink
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["help"]

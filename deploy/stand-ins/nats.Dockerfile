# As nats:alpine: it runs as root, has no volume, and its entry point takes flags or a command.
FROM scratch
COPY root /
COPY nats-entry-point /usr/local/bin/docker-entrypoint.sh
ENV PATH=/usr/local/bin:/bin
RUN mkdir -m 1777 /tmp && mkdir -p /etc/nats && echo 'monitor_port: 8222' >/etc/nats/nats-server.conf
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["nats-server", "--config", "/etc/nats/nats-server.conf"]

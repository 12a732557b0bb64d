# As apache/kafka: it runs as `appuser`, has three volumes, and a command in place of an entry point.
FROM scratch
COPY root /
COPY kafka-command /etc/kafka/docker/run
ENV PATH=/bin:/opt/java/bin
RUN mkdir -m 1777 /tmp && \
    echo 'appuser:x:1000:1000::/home/appuser:/bin/sh' >>/etc/passwd && echo 'appuser:x:1000:' >>/etc/group && \
    mkdir -p /etc/kafka/secrets /var/lib/kafka/data /mnt/shared/config /home/appuser && \
    chown -R appuser:root /etc/kafka /var/lib/kafka && chmod -R ug+w /etc/kafka /var/lib/kafka && \
    chown appuser:appuser /opt/kafka /mnt/shared/config /home/appuser
USER appuser
VOLUME /etc/kafka/secrets /var/lib/kafka/data /mnt/shared/config
CMD ["/etc/kafka/docker/run"]

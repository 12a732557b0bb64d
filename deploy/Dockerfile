# build-image prepares the context: root/ has the binary, its libraries and the system's root certificates.
FROM scratch
COPY root /
COPY --chown=65532:65532 data /data
USER 65532:65532
ENV PATH=/bin TIDEGATE_DATA_DIR=/data TIDEGATE_LISTEN=127.0.0.1:8790
ENTRYPOINT ["tidegate"]

package dev.tidegate.workloads;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A read position in one partition, which holds every {@link #COUNT}th record. */
record Partition(long next) implements SourceSplit {
  static final int COUNT = 16;

  int index() {
    return (int) (next % COUNT);
  }

  Partition advanced() {
    return new Partition(next + COUNT);
  }

  long unread(long arrived) {
    return Math.max(0, Math.floorDiv(arrived - next + COUNT - 1, COUNT));
  }

  @Override
  public String splitId() {
    return Integer.toString(index());
  }

  static final class Serializer implements SimpleVersionedSerializer<Partition> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(Partition partition) {
      return ByteBuffer.allocate(Long.BYTES).putLong(partition.next()).array();
    }

    @Override
    public Partition deserialize(int version, byte[] bytes) {
      return new Partition(ByteBuffer.wrap(bytes).getLong());
    }
  }

  static final class ListSerializer implements SimpleVersionedSerializer<List<Partition>> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(List<Partition> partitions) {
      ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES * partitions.size());
      partitions.forEach(partition -> bytes.putLong(partition.next()));
      return bytes.array();
    }

    @Override
    public List<Partition> deserialize(int version, byte[] bytes) {
      List<Partition> partitions = new ArrayList<>();
      for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); ) {
        partitions.add(new Partition(rest.getLong()));
      }
      return partitions;
    }
  }
}

package dev.tidegate.workloads;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Pattern;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** The real job that is written for DataStream: for each order, what its customer has spent so far. */
public final class RunningTotals {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Pattern ROBOT = Pattern.compile(".*(bot|crawler|spider).*");

  public record Purchase(long id, String buyer, String page, long cents, boolean byRobot) {}

  private RunningTotals() {}

  static void submit(StreamExecutionEnvironment env, Pipeline pipeline, String kafka) throws Exception {
    KafkaSource<String> source =
        KafkaSource.<String>builder()
            .setBootstrapServers(kafka)
            .setTopics(pipeline.orders())
            .setGroupId(pipeline.name())
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setValueOnlyDeserializer(new SimpleStringSchema())
            .build();
    KafkaSink<String> sink =
        KafkaSink.<String>builder()
            .setBootstrapServers(kafka)
            .setRecordSerializer(
                KafkaRecordSerializationSchema.<String>builder()
                    .setTopic(pipeline.results())
                    .setValueSerializationSchema(new SimpleStringSchema())
                    .build())
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix(pipeline.name())
            .setProperty("transaction.timeout.ms", RealJob.TRANSACTION_TIMEOUT_MILLIS)
            .build();
    env.fromSource(source, WatermarkStrategy.noWatermarks(), "orders")
        .flatMap(new Parse())
        .name("parse")
        .keyBy(Purchase::buyer, Types.STRING)
        .map(new Total())
        .name("total")
        .sinkTo(sink)
        .name("results");
    env.executeAsync();
  }

  private static final class Parse implements FlatMapFunction<String, Purchase> {
    private static final long serialVersionUID = 1L;

    @Override
    public void flatMap(String text, Collector<Purchase> out) throws IOException, NoSuchAlgorithmException {
      JsonNode order = JSON.readTree(text);
      String agent = JSON.readTree(order.get("client").asText()).get("agent").asText();
      byte[] email = order.get("email").asText().getBytes(StandardCharsets.UTF_8);
      String buyer = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(email));
      boolean byRobot = ROBOT.matcher(agent.toLowerCase(Locale.ROOT)).matches();
      String page = URI.create(order.get("url").asText()).getPath();
      out.collect(new Purchase(order.get("id").asLong(), buyer, page, order.get("cents").asLong(), byRobot));
    }
  }

  private static final class Total extends RichMapFunction<Purchase, String> {
    private static final long serialVersionUID = 1L;

    private transient ValueState<Long> spent;

    @Override
    public void open(OpenContext context) {
      spent = getRuntimeContext().getState(new ValueStateDescriptor<>("spent", Types.LONG));
    }

    @Override
    public String map(Purchase purchase) throws IOException {
      Long before = spent.value();
      long total = (before == null ? 0 : before) + purchase.cents();
      spent.update(total);
      return JSON.writeValueAsString(
          JSON.createObjectNode()
              .put("id", purchase.id())
              .put("buyer", purchase.buyer())
              .put("page", purchase.page())
              .put("by_robot", purchase.byRobot())
              .put("cents", total));
    }
  }
}

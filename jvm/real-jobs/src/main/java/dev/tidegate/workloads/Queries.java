package dev.tidegate.workloads;

import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/** The five real jobs that are written in SQL. */
final class Queries {
  static final int SLIDE_SECONDS = 10;
  static final int WINDOW_SECONDS = 30;
  static final int TOP = 3;
  static final int PAID_WITHIN_SECONDS = 30;

  private static final String SOURCE =
      """
      CREATE TABLE %s (
        %s, client STRING, millis BIGINT,
        happened AS TO_TIMESTAMP_LTZ(millis, 3), seen AS PROCTIME(),
        WATERMARK FOR happened AS happened - INTERVAL '1' SECOND
      ) WITH (
        'connector' = 'kafka', 'topic' = '%s', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
        'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s'
      )""";
  private static final String ORDER_COLUMNS =
      "id BIGINT, region INT, customer INT, cents BIGINT, email STRING, url STRING";
  private static final String PAYMENT_COLUMNS = "order_id BIGINT, fee BIGINT, account STRING";

  private static final String ORDERS =
      """
      CREATE TEMPORARY VIEW orders AS
      SELECT id, region, cents, happened, seen, clock() AS read_at,
        SHA256(LOWER(email)) AS buyer,
        CAST(REGEXP_EXTRACT(url, '/items/([0-9]+)', 1) AS INT) AS item,
        PARSE_URL(url, 'QUERY', 'campaign') AS campaign,
        JSON_VALUE(client, '$.locale') AS locale
      FROM raw_orders
      WHERE NOT REGEXP(LOWER(JSON_VALUE(client, '$.agent')), '.*(bot|crawler|spider).*')""";
  private static final String PAYMENTS =
      """
      CREATE TEMPORARY VIEW payments AS
      SELECT order_id, fee, happened, clock() AS read_at,
        SHA256(account) AS payer, JSON_VALUE(client, '$.locale') AS locale
      FROM raw_payments""";

  private static final String FILTER = "SELECT id, %s AS cents, buyer, item, campaign, locale FROM orders";
  // The receipts tell the judge when a sample of the window's records were read.
  private static final String TOP_N =
      """
      SELECT window_end, region, place, item, sold, receipts FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, region ORDER BY sold DESC, item) AS place
        FROM (
          SELECT window_start, window_end, region, item, COUNT(*) AS sold,
            LISTAGG(CASE WHEN MOD(id, 5) = 0 THEN CAST(id AS STRING) || '@' || CAST(read_at AS STRING) END) AS receipts
          FROM TABLE(HOP(TABLE orders, DESCRIPTOR(happened), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND))
          GROUP BY window_start, window_end, region, item))
      WHERE place <= %d"""
          .formatted(SLIDE_SECONDS, WINDOW_SECONDS, TOP);
  private static final String JOIN =
      """
      SELECT o.id, o.cents + p.fee AS cents, o.buyer, p.payer, o.campaign, o.locale = p.locale AS same_locale,
        o.read_at AS order_read_at, p.read_at AS payment_read_at
      FROM orders o JOIN payments p ON o.id = p.order_id""";
  private static final String INTERVAL_JOIN =
      JOIN + " AND p.happened BETWEEN o.happened AND o.happened + INTERVAL '%d' SECOND".formatted(PAID_WITHIN_SECONDS);
  private static final String DEDUP =
      """
      SELECT id, cents, buyer, item, campaign, locale
      FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY seen) AS nth FROM orders)
      WHERE nth = 1""";

  private Queries() {}

  /** With {@code lookupMillis}, the filter waits that long for each order, as for a remote service. */
  static void submit(StreamExecutionEnvironment env, Pipeline pipeline, String kafka, double lookupMillis) {
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.getConfig().set("table.local-time-zone", "UTC");
    tables.createTemporarySystemFunction("clock", new Clock());
    tables.createTemporarySystemFunction("look_up", new Lookup(new ServiceTime(lookupMillis)));
    tables.executeSql(SOURCE.formatted("raw_orders", ORDER_COLUMNS, pipeline.orders(), kafka, pipeline.name()));
    tables.executeSql(ORDERS);
    if (pipeline.inputs().contains(pipeline.payments())) {
      tables.executeSql(SOURCE.formatted("raw_payments", PAYMENT_COLUMNS, pipeline.payments(), kafka, pipeline.name()));
      tables.executeSql(PAYMENTS);
    }
    String query =
        switch (pipeline.kind()) {
          case FILTER -> FILTER.formatted(lookupMillis > 0 ? "look_up(cents)" : "cents");
          case TOP_N -> TOP_N;
          case JOIN -> withTtl(tables, "10 min", JOIN);
          case INTERVAL_JOIN -> INTERVAL_JOIN;
          case DEDUP -> withTtl(tables, "5 min", DEDUP);
          case TRANSACTIONAL -> throw new IllegalArgumentException(pipeline + " is not a query");
        };
    Table results = tables.sqlQuery(query);
    Schema columns = Schema.newBuilder().fromRowDataType(results.getResolvedSchema().toSinkRowDataType()).build();
    tables.createTable("results", sink(pipeline, kafka).schema(columns).build());
    results.executeInsert("results");
  }

  private static String withTtl(StreamTableEnvironment tables, String ttl, String query) {
    tables.getConfig().set("table.exec.state.ttl", ttl);
    return query;
  }

  private static TableDescriptor.Builder sink(Pipeline pipeline, String kafka) {
    return TableDescriptor.forConnector("kafka")
        .format("json")
        .option("topic", pipeline.results())
        .option("properties.bootstrap.servers", kafka)
        .option("properties.transaction.timeout.ms", RealJob.TRANSACTION_TIMEOUT_MILLIS)
        .option("sink.delivery-guarantee", "exactly-once")
        .option("sink.transactional-id-prefix", pipeline.name());
  }

  /** The time in milliseconds, for each row anew. */
  public static final class Clock extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public long eval() {
      return System.currentTimeMillis();
    }

    @Override
    public boolean isDeterministic() {
      return false;
    }
  }

  /** Waits, and returns its argument. */
  public static final class Lookup extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    private final ServiceTime roundTrip;

    Lookup(ServiceTime roundTrip) {
      this.roundTrip = roundTrip;
    }

    public Long eval(Long value) {
      roundTrip.spend();
      return value;
    }
  }
}

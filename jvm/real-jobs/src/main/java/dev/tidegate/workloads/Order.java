package dev.tidegate.workloads;

import java.util.SplittableRandom;

/** An order in a web shop. It follows from its number alone, so the judge knows what was written. */
record Order(long id, int customer, int item, int cents, boolean byRobot) {
  private static final int CUSTOMERS_IN_A_REGION = 1_000;
  private static final int ITEMS = 40;
  private static final int ROBOT_ONE_IN = 5;
  private static final int REPEAT_ONE_IN = 7;

  static Order numbered(long number) {
    SplittableRandom random = new SplittableRandom(number);
    // A customer's orders share a partition, so their order is the same in every run.
    int customer = random.nextInt(CUSTOMERS_IN_A_REGION) * Pipeline.PARTITIONS + regionOf(number);
    int item = (int) (ITEMS * Math.pow(random.nextDouble(), 3));
    return new Order(number, customer, item, random.nextInt(100, 20_000), random.nextInt(ROBOT_ONE_IN) == 0);
  }

  /** As from a client that retries: some records repeat the one before them in their partition. */
  static Order withRepeats(long number) {
    boolean repeats = number / Pipeline.PARTITIONS % REPEAT_ONE_IN == REPEAT_ONE_IN - 1;
    return numbered(repeats ? number - Pipeline.PARTITIONS : number);
  }

  /** Each region has a partition. */
  static int regionOf(long number) {
    return (int) (number % Pipeline.PARTITIONS);
  }

  String json(long millis) {
    return "{\"id\":" + id + ",\"millis\":" + millis + ",\"region\":" + regionOf(id)
        + ",\"customer\":" + customer + ",\"cents\":" + cents
        + ",\"email\":\"customer" + customer + "@mail.example\""
        + ",\"url\":\"https://shop.example/items/" + item + "?campaign=spring-" + customer % 17 + "\""
        + ",\"client\":" + client(byRobot) + "}";
  }

  /** JSON inside a string, as tracking libraries send it. */
  static String client(boolean robot) {
    String agent = robot ? "PriceCrawler/2.1 (compatible; bot)" : "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0";
    return "\"{\\\"agent\\\":\\\"" + agent + "\\\",\\\"locale\\\":\\\"en-GB\\\",\\\"screen\\\":{\\\"width\\\":1920}}\"";
  }
}

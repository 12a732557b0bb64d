package dev.tidegate.workloads;

import java.util.SplittableRandom;

/** The payment for an order. The first few are for orders that were never written. */
record Payment(long orderId, int fee) {
  /** A payment comes this many records after its order, and so in another partition. */
  static final int DELAY = 7;

  static Payment numbered(long number) {
    return new Payment(number - DELAY, new SplittableRandom(~number).nextInt(10, 300));
  }

  String json(long millis) {
    return "{\"order_id\":" + orderId + ",\"millis\":" + millis + ",\"fee\":" + fee
        + ",\"account\":\"GB00TEST" + (10_000_000 + orderId) + "\",\"client\":" + Order.client(false) + "}";
  }
}

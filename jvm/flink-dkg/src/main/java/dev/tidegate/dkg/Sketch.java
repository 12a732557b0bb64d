package dev.tidegate.dkg;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Space-Saving (Metwally et al., 2005): the counts of the most frequent keys, in fixed space. */
final class Sketch {
  private static final int CAPACITY = 1024;

  /**
   * @param count the least that the key's true count can be
   * @param key the key itself, where it was kept
   */
  record Entry(int hash, double count, Object key) {}

  private final IntTable slots = new IntTable(CAPACITY);
  // A key keeps its slot until it is replaced. Slots count from 1.
  private final int[] hashes = new int[CAPACITY + 1];
  private final Object[] keys = new Object[CAPACITY + 1];
  private final double[] inherited = new double[CAPACITY + 1];
  private final int[] places = new int[CAPACITY + 1];
  // A heap of the slots, with the lowest count at place 1. An unused slot has a count of 0.
  private final int[] heap = new int[CAPACITY + 1];
  private final double[] counts = new double[CAPACITY + 1];
  private double total;

  Sketch() {
    for (int slot = 1; slot <= CAPACITY; slot++) {
      heap[slot] = slot;
      places[slot] = slot;
    }
  }

  /** Counts one record, and returns the most that its key's share can be. */
  double add(int hash, Object key) {
    int slot = slots.get(hash);
    if (slot == 0) {
      slot = heap[1];
      if (slots.get(hashes[slot]) == slot) {
        slots.remove(hashes[slot]);
      }
      slots.put(hash, slot);
      hashes[slot] = hash;
      keys[slot] = key;
      inherited[slot] = counts[1];
    }
    double count = counts[places[slot]] + 1;
    sink(slot, count);
    return count / ++total;
  }

  private void sink(int slot, double count) {
    int place = places[slot];
    for (int child = 2 * place; child <= CAPACITY; child = 2 * place) {
      if (child < CAPACITY && counts[child + 1] < counts[child]) {
        child++;
      }
      if (counts[child] >= count) {
        break;
      }
      settle(heap[child], place, counts[child]);
      place = child;
    }
    settle(slot, place, count);
  }

  private void settle(int slot, int place, double count) {
    heap[place] = slot;
    places[slot] = place;
    counts[place] = count;
  }

  /** Halves every count, so that old heat fades. */
  void fade() {
    for (int index = 1; index <= CAPACITY; index++) {
      counts[index] /= 2;
      inherited[index] /= 2;
    }
    total /= 2;
  }

  /** The keys that certainly have {@code share} of the records, most frequent first. */
  List<Entry> above(double share) {
    List<Entry> entries = new ArrayList<>();
    for (int slot = 1; slot <= CAPACITY; slot++) {
      double count = counts[places[slot]] - inherited[slot];
      if (count >= Math.max(0.5, share * total)) {
        entries.add(new Entry(hashes[slot], count, keys[slot]));
      }
    }
    entries.sort(Comparator.comparingDouble(Entry::count).reversed());
    return entries;
  }
}

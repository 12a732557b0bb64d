package dev.tidegate.spark;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The driver's list of channels: which run, which to launch and which to dismiss. */
final class Roster {
  private static final long SILENT_MILLIS = 3_000;

  record Launch(int slot, long id) {}

  record Live(long id, String executor, boolean draining, Heartbeat.Counters counters) {}

  record View(boolean running, int wanted, int most, List<Live> receivers) {}

  /**
   * {@code id} numbers the channels in order of launch. {@code launch} is what a channel's
   * heartbeats carry: the same for an extra, and random for the primary, which Spark launches.
   */
  private static final class Seat {
    final long id;
    final long launch;
    boolean dismissed;
    Heartbeat last;
    long heard;

    Seat(long id, long launch) {
      this.id = id;
      this.launch = launch;
    }

    boolean isLive(long now) {
      return last != null && now - heard < SILENT_MILLIS;
    }

    boolean isDraining() {
      return dismissed || (last != null && last.counters().draining());
    }
  }

  private final int most;
  private final Map<Integer, Seat> extras = new HashMap<>();
  private Seat primary;
  private int wanted;
  private long launches;
  private boolean closing;

  Roster(int wanted, int most) {
    this.wanted = wanted;
    this.most = most;
  }

  int most() {
    return most;
  }

  synchronized void want(long receivers) {
    wanted = (int) Math.max(1, Math.min(most, receivers));
  }

  synchronized void close() {
    closing = true;
    extras.values().forEach(seat -> seat.dismissed = true);
  }

  /** Dismisses the newest extras that are too many, and returns those to launch. */
  synchronized List<Launch> reconcile(int cores, long now) {
    // One core is for the batches and one for the primary, even while Spark is relaunching it.
    int room = Math.max(0, cores - 2);
    int target = Math.min(wanted - 1, room);
    List<Seat> staying =
        extras.values().stream()
            .filter(seat -> !seat.dismissed)
            .sorted(Comparator.comparingLong(seat -> seat.id))
            .toList();
    staying.stream().skip(target).forEach(seat -> seat.dismissed = true);
    if (closing || primary == null || !primary.isLive(now)) {
      return List.of();
    }
    // One that drains still holds its core, its slot and its connection to the source.
    int free = Math.min(room, most - 1) - extras.size();
    int missing = Math.min(target - staying.size(), free);
    List<Launch> added = new ArrayList<>();
    for (int slot = 1; added.size() < missing; slot++) {
      if (!extras.containsKey(slot)) {
        launches++;
        extras.put(slot, new Seat(launches, launches));
        added.add(new Launch(slot, launches));
      }
    }
    return added;
  }

  synchronized void ended(int slot) {
    extras.remove(slot);
  }

  synchronized Heartbeat.Orders hear(Heartbeat beat, long now) {
    if (beat.slot() == Heartbeat.PRIMARY && (primary == null || primary.launch != beat.launch())) {
      primary = new Seat(++launches, beat.launch());
    }
    Seat seat = beat.slot() == Heartbeat.PRIMARY ? primary : extras.get(beat.slot());
    if (seat == null || seat.launch != beat.launch()) {
      return new Heartbeat.Orders(true, Long.MAX_VALUE, 0);
    }
    seat.last = beat;
    seat.heard = now;
    if (beat.closing()) {
      close();
    }
    long reading = live(now).filter(each -> !each.isDraining()).count();
    long share = Math.max(1, primary.last.limit() / Math.max(1, reading));
    long started = extras.values().stream().filter(each -> each.last != null).count();
    return new Heartbeat.Orders(seat.dismissed, share, (int) started);
  }

  synchronized View view(long now) {
    List<Live> receivers =
        live(now)
            .map(
                seat ->
                    new Live(
                        seat.id, seat.last.executor(), seat.isDraining(), seat.last.counters()))
            .sorted(Comparator.comparingLong(Live::id))
            .toList();
    return new View(primary != null && !closing, wanted, most, receivers);
  }

  private Stream<Seat> live(long now) {
    return Stream.concat(Stream.ofNullable(primary), extras.values().stream())
        .filter(seat -> seat.isLive(now));
  }
}

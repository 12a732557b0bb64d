package dev.tidegate.storm;

/** One phase of one move. The input is paused in all of them. */
record Step(long move, Phase phase) {
  enum Phase {
    /** Until every tuple is acknowledged. Checkpoints go on, since stateful bolts acknowledge at a commit. */
    DRAIN,
    /** Until one more checkpoint is committed. Then checkpoints stop too. */
    CHECKPOINT,
    /** Until Nimbus has made the new assignment. */
    REASSIGN,
    /** Until the old workers have gone, and the new ones have prepared their tasks. */
    START,
    /** Until every worker knows the new assignment, and is connected to its peers. */
    CONNECT,
    /** Until a checkpoint is committed, which takes every stateful bolt to have loaded its state. */
    RESTORE
  }
}

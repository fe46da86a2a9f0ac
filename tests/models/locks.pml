// The locks of a window (rma/latch.hpp, rma/epochs.cpp) exclude whom they must, and every rank that waits for
// one gets it. A latch's state is its cell of memory, and an exclusive hold is given up by a buffered store.
#define RANKS 3
#define CELLS 2
#include "bell.pml"

#define BUG_LOCK_ALL_WAITS_WITH_ITS_SHARES 4
#define BUG_LAST_SHARER_WAKES_NOBODY 5
#define BUG_SHARE_IS_NOT_ATOMIC 6

#define EXCLUSIVE 128
#define open_to(state, to_share) (to_share -> (state) < EXCLUSIVE : (state) == 0)

byte waiters[CELLS];
byte writers[CELLS], readers[CELLS];  // in their epochs

#define LOCALS WAITER_LOCALS; byte bits; bool taken, last

// Latch::try_take and Latch::try_share
inline try(latch, to_share) {
  if
  :: to_share && bug == BUG_SHARE_IS_NOT_ATOMIC && open_to(load(latch), true) ->
     d_step { memory[latch]++; readers[latch]++; taken = true; assert(writers[latch] == 0) }
  :: d_step {
       drained;
       taken = open_to(memory[latch], to_share);
       memory[latch] = (taken -> (to_share -> memory[latch] + 1 : EXCLUSIVE) : memory[latch]);
       readers[latch] = readers[latch] + (taken && to_share);
       writers[latch] = writers[latch] + (taken && !to_share);
       assert(writers[latch] == 0 || writers[latch] + readers[latch] == 1)
     }
  fi
}

// Window::await_latch, with Latch::looks_open
inline await(latch, to_share) {
  do
  :: open_to(load(latch), to_share) -> break
  :: else ->
     d_step { drained || waiters[latch] & bit_of(me) -> waiters[latch] = waiters[latch] | bit_of(me) }
     sleep(NOBODY)
  od;
  stop_waiting()
}

// Latch::wake and Latch::wake_waiters
inline wake_waiters(latch) {
  d_step { drained || waiters[latch] == 0 -> bits = waiters[latch]; waiters[latch] = 0 }
  do
  :: bits == 0 -> break
  :: else ->
     wake((bits & 1 -> 0 : (bits & 2 -> 1 : 2)), false);
     bits = bits & (bits - 1)
  od
}

// Window::lock
inline lock(latch, to_share) {
  do
  :: try(latch, to_share);
     if
     :: atomic { taken -> taken = false; break }
     :: else -> await(latch, to_share)
     fi
  od
}

// Latch::release
inline release(latch) {
  atomic { drained -> writers[latch]--; store(latch, 0) }
  wake_waiters(latch)
}

// Latch::release_share
inline release_share(latch) {
  d_step { drained -> readers[latch]--; memory[latch]--; last = memory[latch] == 0 }
  if
  :: last && bug != BUG_LAST_SHARER_WAKES_NOBODY -> wake_waiters(latch)
  :: else
  fi
}

proctype takes_both_in_turn(byte me) {
  LOCALS;
  lock(1, false);
  lock(0, false);
  release(0);
  release(1)
}

// Window::lock_all and Window::unlock_all
proctype locks_all(byte me) {
  LOCALS;
  do
  :: lock(0, true);
     try(1, true);
     if
     :: taken -> break
     :: !taken && bug == BUG_LOCK_ALL_WAITS_WITH_ITS_SHARES -> lock(1, true); break
     :: else -> release_share(0); await(1, true)
     fi
  od;
  release_share(0);
  release_share(1)
}

proctype takes_one(byte me) {
  LOCALS;
  if
  :: lock(0, false); release(0)
  :: lock(0, true); release_share(0)
  fi
}

init { atomic { plant(); run buffers(); run takes_both_in_turn(0); run locks_all(1); run takes_one(2) } }

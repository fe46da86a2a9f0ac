// A rank's bell (shm/node.hpp) and its sleep (p2p/wait.cpp), on processors with store buffers. The model that
// includes this defines RANKS and CELLS, and runs buffers(). Each rank's process has `me` and WAITER_LOCALS.
//
// All real naps are timed. Here none is once a whole nap has passed since the rank armed its bell, so a wake-up
// that only a longer nap would make up for is a deadlock. The one assumption is that of kFirstNap: a store that
// was made before a nap has landed by its end.
#include "planted.pml"

#define BUG_FIRST_NAP_NOT_TIMED 1
#define BUG_NOT_ARMED_AGAIN_FOR_ANOTHER_RANK 2
#define BUG_RING_LEAVES_THE_WORD 3

#define NOBODY 255
#define bit_of(rank) (1 << (rank))

// A buffer holds one store, which is all that a load needs to overtake it.
byte memory[CELLS];
byte buffered;  // a bit for each rank
byte buffered_cell[RANKS], buffered_value[RANKS];
byte owed[RANKS];  // the buffers whose stores are older than this rank's nap

#define drained (!(buffered & bit_of(me)))  // which a locked instruction waits for
#define load(cell) (!drained && buffered_cell[me] == (cell) -> buffered_value[me] : memory[cell])

inline store(cell, value) {
  d_step { drained -> buffered = buffered | bit_of(me); buffered_cell[me] = cell; buffered_value[me] = value }
}

proctype buffers() {
  byte me, other;
end:
  do
  :: atomic {
       buffered != 0;
       select (me : 0 .. RANKS - 1);
       d_step {
         if
         :: !drained ->
            memory[buffered_cell[me]] = buffered_value[me];
            buffered_cell[me] = 0; buffered_value[me] = 0;
            buffered = buffered & ~bit_of(me);
            for (other : 0 .. RANKS - 1) { owed[other] = owed[other] & buffered }
         :: else
         fi;
         me = 0; other = 0
       }
     }
  od
}

byte word[RANKS], awaited[RANKS];
bool asleep[RANKS];  // in the kernel's queue of the futex

#define WAITER_LOCALS byte armed, seen; bool rested

// Node::wake and Node::wake_if_awaited, with Node::ring
inline wake(whom, only_if_awaited) {
  seen = word[whom];
  if
  :: seen & 1 && (!(only_if_awaited) || awaited[whom] == me) ->
     d_step {
       drained;
       if
       :: word[whom] == seen -> word[whom] = word[whom] + (bug != BUG_RING_LEAVES_THE_WORD); seen = 1
       :: else -> seen = 0
       fi
     }
     d_step { asleep[whom] = asleep[whom] && !seen; seen = 0 }
  :: else -> seen = 0
  fi
}

// Engine::sleep, which the caller alternates with its looks.
inline sleep(for_whom) {
  if
  :: d_step {
       drained && (armed == 0 || (awaited[me] != for_whom && bug != BUG_NOT_ARMED_AGAIN_FOR_ANOTHER_RANK)) ->
       awaited[me] = for_whom;
       word[me] = word[me] | 1;
       armed = word[me];
       rested = bug == BUG_FIRST_NAP_NOT_TIMED
     }
  :: d_step {
       armed != 0 && (awaited[me] == for_whom || bug == BUG_NOT_ARMED_AGAIN_FOR_ANOTHER_RANK) ->
       asleep[me] = word[me] == armed;
       owed[me] = (rested -> 0 : buffered)
     }
     atomic {
       if
       :: !asleep[me]
       :: asleep[me] && !rested && owed[me] == 0 -> asleep[me] = false; rested = true
       fi;
       armed = (word[me] == armed -> armed : 0);
       owed[me] = 0
     }
  fi
}

// The next Engine::wait_until begins with a new Rest.
inline stop_waiting() { d_step { armed = 0; rested = false } }

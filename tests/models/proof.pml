// A job is ended for a deadlock (diagnosis/proof.hpp) only if it is in one, whenever its ranks are slow or
// stopped. Two ranks make any few sends and receives, and then one more receive. This is the part of a proof
// that rests on looks; the graph is a plain function, which tests/diagnosis checks.
#include "planted.pml"

#define BUG_ONE_LOOK_IS_ENOUGH 1
#define BUG_LOOKS_COUNT_FROM_THE_NAMING_SURVEY 2
#define BUG_EPOCH_READ_BEFORE_LOOKS 3
#define BUG_PACKETS_UNDER_WAY_IGNORED 4
#define BUG_STALL_NOT_WITHDRAWN 5
#define BUG_ANY_VERDICT_IS_WRONG 6  // fails only if the model gets as far as a verdict

#define MOST_LOOKS 3
#define NONE 255

bool far;  // the ranks share no memory
byte under_way[2], inbox[2];  // by receiver
bool waiting[2];

// diagnosis::Page. A Stall needs the other rank, and may also have background work that needs nobody.
byte epoch[2], looks[2];
bool background[2];

// Far::at_rest: a receipt comes only after its packet has been taken.
#define unacknowledged (far && under_way[1 - me] + inbox[1 - me] > 0 && bug != BUG_PACKETS_UNDER_WAY_IGNORED)

// Journal::withdraw
inline withdraw() { epoch[me] = epoch[me] + epoch[me] % 2 }

// Engine::wait_until, with Witness::review
inline receive() {
  waiting[me] = true;
  do
  :: atomic { inbox[me] > 0 -> inbox[me]--; waiting[me] = false; break }
  :: inbox[me] == 0 && looks[me] < MOST_LOOKS ->
     if
     :: atomic {
          epoch[me] % 2 == 0 || background[me] != unacknowledged ->
          withdraw();
          background[me] = unacknowledged
        }
        epoch[me]++  // Journal::publish
     :: else -> looks[me]++
     fi
  od;
  if  // Waiter::moved
  :: bug != BUG_STALL_NOT_WITHDRAWN -> withdraw()
  :: else
  fi
}

proctype rank(byte me) {
  byte call;
  for (call : me .. 1) {
    if
    :: atomic { far -> under_way[1 - me]++ }
    :: atomic { !far -> inbox[1 - me]++ }
    :: receive()
    fi
  }
  receive()
}

proctype network() {
  do
  :: d_step { under_way[0] > 0 -> under_way[0]--; inbox[0]++ }
  :: d_step { under_way[1] > 0 -> under_way[1]--; inbox[1]++ }
  od
}

// Prover::Rank
typedef Known { byte epoch; bool held; bool named; byte first_looks = NONE; bool confirmed };
Known known[2];

// Surveyor::survey, and Prover::take for that rank
inline sight(whom) {
  if
  :: bug == BUG_EPOCH_READ_BEFORE_LOOKS -> seen_epoch = epoch[whom]; seen_looks = looks[whom]
  :: else -> seen_looks = looks[whom]; seen_epoch = epoch[whom]
  fi;
  d_step {
    if
    :: seen_epoch % 2 == 0 || seen_epoch != known[whom].epoch ->
       known[whom].named = false;
       known[whom].first_looks = (bug == BUG_LOOKS_COUNT_FROM_THE_NAMING_SURVEY -> seen_looks : NONE);
       // Observer::published, which gives nothing if the epoch has changed meanwhile
       known[whom].epoch = (seen_epoch % 2 && epoch[whom] == seen_epoch -> seen_epoch : 0);
       known[whom].held = known[whom].epoch != 0 && !background[whom]
    :: else ->
       known[whom].first_looks =
           (known[whom].named && known[whom].first_looks == NONE -> seen_looks : known[whom].first_looks)
    fi;
    known[whom].confirmed =
        known[whom].held && seen_looks >= known[whom].first_looks + 2 - (bug == BUG_ONE_LOOK_IS_ENOUGH);
    seen_epoch = 0; seen_looks = 0
  }
}

// Prover::step
proctype prover() {
  byte seen_epoch, seen_looks;
  do
  :: sight(0);
     sight(1);
     d_step {
       assert(!(known[0].confirmed && known[1].confirmed) ||
              (waiting[0] && waiting[1] && inbox[0] + inbox[1] + under_way[0] + under_way[1] == 0 &&
               bug != BUG_ANY_VERDICT_IS_WRONG));
       if  // Prover::name_suspects
       :: known[0].held && known[1].held && !(known[0].named && known[1].named) ->
          known[0].named = true; known[1].named = true;
          if
          :: bug != BUG_LOOKS_COUNT_FROM_THE_NAMING_SURVEY ->
             known[0].first_looks = NONE; known[1].first_looks = NONE
          :: else
          fi
       :: else
       fi;
       known[0].confirmed = false; known[1].confirmed = false
     }
  od
}

init {
  atomic {
    plant();
    if
    :: far = true; run network()
    :: skip
    fi;
    run rank(0); run rank(1); run prover()
  }
}

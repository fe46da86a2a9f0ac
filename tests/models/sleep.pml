// No wake-up is lost, although those who ring use no fence. Rank 0 waits for two rounds of posts from the
// others, as posts() in coll/rounds.hpp does. They ring as a board does, or as the sender of a message.
#define RANKS 3
#define CELLS RANKS
#include "bell.pml"

#define ROUNDS 2

proctype poster(byte me) {
  byte seen, round;
  for (round : 1 .. ROUNDS) {
    store(me, round);
    if
    :: wake(0, true)
    :: wake(0, false)
    fi
  }
}

proctype sleeper(byte me) {
  WAITER_LOCALS;
  byte round, member;
  for (round : 1 .. ROUNDS) {
    member = RANKS - 1;
    do
    :: member == 0 -> break
    :: atomic { member > 0 && load(member) >= round -> member-- }
    :: member > 0 && load(member) < round -> sleep(member)
    od;
    stop_waiting()
  }
}

init { atomic { plant(); run buffers(); run sleeper(0); run poster(1); run poster(2) } }

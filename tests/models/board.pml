// On a board (coll/board.hpp, coll/rounds.hpp) a member reads the post and the payload of the round that it is
// in, however far others run ahead, and it sleeps only for a member that will ring. Each round is an allgather
// or a broadcast, as in coll/spread.cpp. sleep.pml shows that a look and the sleep after it may be one step.
#include "planted.pml"

#define BUG_ALL_POSTED_TAKEN_FOR_ALL_LEFT 1
#define BUG_ONE_ROUND_TOO_FAR_AHEAD 2
#define BUG_PAYLOAD_RECLAIMED_EARLY 3
#define BUG_LEAVING_WAKES_NOBODY 4
#define BUG_LOAN_DATED_BY_ITS_FIRST_PAYLOAD 5

#define MEMBERS 3
#define SLOTS 2
#define ROUNDS 4
#define ALL MEMBERS  // in place of a root
#define NOBODY 255

// The budget is one chunk of two payloads. Data is the number of its round; a post that lends has its place.
typedef Post { byte round; byte data };
typedef Page { byte left; Post posts[SLOTS]; byte chunk[2]; byte awaited = NOBODY };
Page page[MEMBERS];

byte root_in[ROUNDS + 1];
bool lends;  // payloads are too long for the post

#define post_of(member) page[member].posts[round % SLOTS]
#define posts_now(member) (root_in[round] == ALL || root_in[round] == member)
#define missing(member) (member != me && posts_now(member) && post_of(member).round != round)

// Board::wake_members
inline wake_members(really) {
  d_step {
    for (other : 0 .. MEMBERS - 1) {
      page[other].awaited = (really && page[other].awaited == me -> NOBODY : page[other].awaited)
    }
  }
}

// Board::look_at_members
inline look_at_members() {
  all_left = round;
  for (other : 0 .. MEMBERS - 1) {
    if
    :: page[other].left < all_left || (page[other].left == all_left && other != me) ->
       all_left = page[other].left;
       page[me].awaited = other
    :: else
    fi
  }
}

// The test in Board::find_room, after Board::reclaim
#define fits (round <= all_left + SLOTS + (bug == BUG_ONE_ROUND_TOO_FAR_AHEAD) && \
              (!lends || place > 0 || lent_in <= all_left + (bug == BUG_PAYLOAD_RECLAIMED_EARLY)))

inline room() {
  do
  :: fits -> break
  :: else ->
     d_step { look_at_members(); page[me].awaited = (fits -> NOBODY : page[me].awaited) }
     page[me].awaited == NOBODY
  od
}

// Board::draft, Board::lend and Board::publish. A chunk that has been reclaimed may hold anything.
inline publish() {
  if
  :: d_step {
       lends -> page[me].chunk[1] = 0; page[me].chunk[place] = round; post_of(me).data = place;
       lent_in = (place > 0 && bug == BUG_LOAN_DATED_BY_ITS_FIRST_PAYLOAD -> lent_in : round);
       place = 1 - place
     }
  :: atomic { !lends -> post_of(me).data = round }
  fi;
  post_of(me).round = round;
  wake_members(true)
}

// posts(), check_posts() and Board::payload
inline read_posts() {
  member = MEMBERS;
  do
  :: member == 0 -> break
  :: atomic { member > 0 && !missing(member - 1) -> member-- }
  :: atomic { else -> page[me].awaited = member - 1 }
     page[me].awaited == NOBODY
  od;
  atomic {
    for (other : 0 .. MEMBERS - 1) {
      assert(other == me || !posts_now(other) ||
             (post_of(other).round == round &&
              (lends -> page[other].chunk[post_of(other).data] : post_of(other).data) == round))
    }
    // Board::all_posted
    all_left = (root_in[round] == ALL -> round - (bug != BUG_ALL_POSTED_TAKEN_FOR_ALL_LEFT) : all_left)
  }
}

proctype rank(byte me) {
  byte round, all_left, lent_in, place, member, other;
  for (round : 1 .. ROUNDS) {
    if
    :: posts_now(me) -> room(); publish()
    :: else
    fi;
    read_posts();
    page[me].left = round;  // Board::leave
    wake_members(bug != BUG_LEAVING_WAKES_NOBODY)
  }
}

init {
  byte round;
  atomic {
    plant();
    for (round : 1 .. ROUNDS) {
      if
      :: root_in[round] = ALL
      :: root_in[round] = 0
      fi
    }
    if
    :: lends = true
    :: skip
    fi;
    run rank(0); run rank(1); run rank(2)
  }
}

// Two ranks send each other long messages (p2p/pipe.cpp), through a pipe that the sender lends and takes back,
// or through a shuttle, which stays with the rank that drained it. Every piece arrives as it was written, and
// nobody waits for ever. Lengths count pieces. A rank's sending and receiving interleave freely. A
// shuttle that is full before it is announced, as a shuttled packet's or a post's is, is one of those orders.
#include "planted.pml"

#define BUG_SHUTTLE_KEPT_BEFORE_IT_IS_DRAINED 1
#define BUG_SHUTTLE_KEPT_BY_ITS_WRITER 2
#define BUG_OLD_COUNT_OUTLIVES_THE_PACKET 3
#define BUG_LOAN_TAKEN_BACK_EARLY 4
#define BUG_WRITER_LAPS_THE_DRAINER 5

#define MESSAGES 2
#define CAPACITY 2
#define is_shuttle(chunk) (chunk >= 2)  // chunks 0 and 1 are those ranks' own
#define piece pipe[chunk].data[moved % CAPACITY]
#define piece_of(rank) (16 * rank + 4 * message + moved)

typedef Pipe { byte filled; byte drained; byte data[CAPACITY] };
Pipe pipe[4];
byte shuttles[2] = {4, 8};                // each rank's, with a bit for each chunk
chan packets[2] = [1] of { byte, byte };  // from each rank: the chunk and the length

inline fill_piece(counted) {
  piece = piece_of(me);
  d_step { moved++; pipe[chunk].filled = (counted -> moved : pipe[chunk].filled) }
}

proctype sender(byte me) {
  byte message, chunk, length, moved, lent;
  for (message : 1 .. MESSAGES) {
    select (length : CAPACITY .. CAPACITY + 1);
    if
    :: atomic {  // take_shuttle
         length <= CAPACITY && shuttles[me] != 0 ->
         chunk = (shuttles[me] & 4 -> 2 : 3);
         shuttles[me] = shuttles[me] & ~((bug != BUG_SHUTTLE_KEPT_BY_ITS_WRITER) << chunk)
       }
    :: atomic {  // reclaim and lend_pipe
         pipe[me].drained + (bug == BUG_LOAN_TAKEN_BACK_EARLY) >= lent ->
         chunk = me; pipe[me].drained = 0; lent = length
       }
    fi;
    fill_piece(bug != BUG_OLD_COUNT_OUTLIVES_THE_PACKET);  // open_pipe
    packets[me] ! chunk, length;
    do  // flow
    :: atomic { moved == length -> moved = 0; length = 0; chunk = 0; break }
    :: moved < length && moved < pipe[chunk].drained + CAPACITY + (bug == BUG_WRITER_LAPS_THE_DRAINER) ->
       fill_piece(true)
    od
  }
}

#define keeps_now (bug == BUG_SHUTTLE_KEPT_BEFORE_IT_IS_DRAINED -> moved == 1 : moved == length)

proctype receiver(byte me) {
  byte message, chunk, length, moved;
  for (message : 1 .. MESSAGES) {
    packets[1 - me] ? chunk, length;
    do  // flow; the packet itself tells of the first piece
    :: atomic { moved == length -> moved = 0; length = 0; chunk = 0; break }
    :: moved < length && (moved == 0 || moved < pipe[chunk].filled) ->
       d_step { assert(piece == piece_of((1 - me))); piece = 0; moved++ }  // cleared to save states
       if
       :: atomic { is_shuttle(chunk) && keeps_now -> shuttles[me] = shuttles[me] | 1 << chunk }
       :: atomic { !is_shuttle(chunk) && (length > CAPACITY || moved == length) -> pipe[chunk].drained = moved }
       :: else
       fi
    od
  }
}

init { atomic { plant(); run sender(0); run sender(1); run receiver(0); run receiver(1) } }

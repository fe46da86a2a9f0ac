// A ring (shm/ring.hpp) delivers every packet once, whole and in order, whatever its payloads hold, and its
// writer never waits for room that will not come. Positions count cache lines.
#include "planted.pml"

#define BUG_OLD_PAYLOAD_NOT_DEFACED 1
#define BUG_WRITER_LAPS_THE_READER 2
#define BUG_STAMP_BEFORE_BODY 3
#define BUG_RECEIPTS_TOO_RARE 4

#define LINES 8
#define END (3 * LINES)
#define stamp_at(position) ((position) + 1)
#define at(position) line[(position) % LINES]
#define lap_end(position) ((position) - (position) % LINES + LINES)
#define receipt_interval (bug == BUG_RECEIPTS_TOO_RARE -> LINES : LINES / 4)

// In a packet's second line `stamp` is payload like the rest. A span of 0 pads to the end of the ring.
typedef Line { byte stamp; byte span; bool unread };
Line line[LINES];
byte consumed;
byte written;  // the writer's position, for assertions

// RingWriter::advance
inline advance(lines) {
  if
  :: bug != BUG_OLD_PAYLOAD_NOT_DEFACED && at(position + lines).stamp == stamp_at(position + lines) ->
     at(position + lines).stamp = 0
  :: else
  fi;
  atomic { at(position).stamp = stamp_at(position); position = position + lines; written = position }
}

// RingWriter::make_room, once the receipt lets it succeed. Until then it changes nothing.
#define free_until (consumed + LINES - 1 + 2 * (bug == BUG_WRITER_LAPS_THE_READER))
#define wraps (position + span > lap_end(position))
inline make_room() {
  atomic { (wraps -> lap_end(position) : position) + span <= free_until -> limit = free_until }
  if
  :: wraps -> at(position).span = 0; advance(lap_end(position) - position)
  :: else
  fi;
  limit = (limit < lap_end(position) -> limit : lap_end(position))
}

inline fill(where) { assert(!at(where).unread); at(where).unread = true }

proctype writer() {
  byte position, limit, span;
  do
  :: position >= END -> break
  :: else ->
     select (span : 1 .. LINES / 4);
     if  // RingWriter::claim
     :: position + span > limit -> make_room()
     :: else
     fi;
     if
     :: bug == BUG_STAMP_BEFORE_BODY -> at(position).stamp = stamp_at(position)
     :: else
     fi;
     atomic { fill(position); at(position).span = span }
     if  // a payload may look like the stamp that this line will get on a later lap
     :: atomic {
          span == 2 -> fill(position + 1);
          if
          :: at(position + 1).stamp = stamp_at(position + 1 + LINES)
          :: at(position + 1).stamp = stamp_at(position + 1 + 2 * LINES)
          fi
        }
     :: else
     fi;
     advance(span);  // RingWriter::publish
     span = 0
  od
}

// No old header can match again, so the model saves states by clearing it. Payloads stay.
inline forget() { at(position).stamp = 0; at(position).span = 0 }

proctype reader() {
  byte position, span, receipt_due = receipt_interval;
  do
  :: position >= END && position == written && timeout -> break
  :: at(position).stamp == stamp_at(position) ->  // RingReader::peek
     if
     :: atomic {  // skip_padding
          at(position).span == 0 -> assert(position < written); forget(); position = lap_end(position)
        }
     :: atomic {
          at(position).span != 0 ->
          span = at(position).span;
          assert(at(position).unread && at(position + span - 1).unread);
          at(position).unread = false; at(position + span - 1).unread = false;
          forget();
          position = position + span;  // pop
          span = 0
        }
     fi;
     if  // send_receipt
     :: atomic { position >= receipt_due -> consumed = position; receipt_due = position + receipt_interval }
     :: else
     fi
  od
}

init { atomic { plant(); run writer(); run reader() } }

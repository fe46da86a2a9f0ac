// Ports, names and MPI_Comm_join within one job. tests/dynamic has them between jobs.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "check.h"

static void open_at_rank_0(char* port) {
  memset(port, 0, MPI_MAX_PORT_NAME);
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
}

static MPI_Info timeout(const char* seconds) {
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "timeout", seconds);
  return hints;
}

static int trade(int own, MPI_Comm comm) {
  int other;
  MPI_Sendrecv(&own, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  return other;
}

CASE_ON(one_port_takes_its_clients_in_turn, 5) {
  char port[MPI_MAX_PORT_NAME];
  open_at_rank_0(port);
  MPI_Comm other;
  if (rank > 0) {
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    CHECK_EQ(trade(rank, other), 0);
    MPI_Comm_disconnect(&other);
    return;
  }
  int served = 0;
  for (int client = 1; client < size; ++client) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    served |= 1 << trade(0, other);
    MPI_Comm_disconnect(&other);
  }
  CHECK_EQ(served, (1 << size) - 2);
  MPI_Close_port(port);
}

CASE_ON(a_port_connects_groups_whose_roots_alone_know_its_name, 5) {
  char port[MPI_MAX_PORT_NAME];
  open_at_rank_0(port);
  MPI_Comm half, other;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  if (rank % 2 == 0)
    MPI_Comm_accept(rank == 0 ? port : NULL, MPI_INFO_NULL, 2, half, &other);
  else
    MPI_Comm_connect(rank == 3 ? port : NULL, MPI_INFO_NULL, 0, half, &other);
  int remote[] = {-1, -1, -1};
  MPI_Allgather(&rank, 1, MPI_INT, remote, 1, MPI_INT, other);
  if (rank % 2 == 0) CHECK_INTS(remote, 3, 1, -1);
  if (rank % 2 == 1) CHECK_INTS(remote, 4, 2, 0);
}

CASE_ON(a_client_that_has_timed_out_is_passed_over, 2) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  open_at_rank_0(port);
  MPI_Comm other;
  if (rank == 0)
    CHECK_ERROR(MPI_Comm_accept(port, timeout("0"), 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "within 0 s");
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1)
    CHECK_ERROR(MPI_Comm_connect(port, timeout("0"), 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "within 0 s");
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQ((rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other),
           MPI_SUCCESS);
  CHECK_EQ(trade(rank, other), !rank);
}

CASE_ON(a_bad_port_is_an_error_on_every_rank, 1, 3) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  open_at_rank_0(port);
  MPI_Comm other;
  const MPI_Comm world = MPI_COMM_WORLD;
  const char* const malformed[] = {"",
                                   "server:27",
                                   "shoal://",
                                   "shoal://a/b/c",
                                   "shoal:///%s/%n//",
                                   "shoal://0/0/00000000000000000000000000000000/1/localhost",
                                   "shoal://0/0/00000000000000000000000000000000/65536/127.0.0.1"};
  for (int i = 0; i < LENGTH(malformed); ++i) {
    note("%s", malformed[i]);
    CHECK_ERROR(MPI_Comm_connect(malformed[i], MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT,
                "MPI_Open_port");
    CHECK(other == MPI_COMM_NULL);
  }
  CHECK_ERROR(MPI_Comm_connect(NULL, MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT, "null");
  CHECK_ERROR(MPI_Comm_connect(port, timeout("soon"), 0, world, &other), MPI_ERR_INFO_VALUE, "soon");
  CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, size, world, &other), MPI_ERR_ROOT, "root");
  if (rank == 0) CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
  CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT, "has open");
  CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT, "has open");
  CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT, "closed");
}

CASE_ON(a_name_is_found_for_as_long_as_it_is_published, 3) {
  return_errors();
  int id = getpid();
  MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
  char service[400], found[MPI_MAX_PORT_NAME];
  snprintf(service, sizeof service, "a/../long %%s name %0300d", id);
  for (int publisher = 0; publisher < size; ++publisher) {
    const char port[] = {(char)('a' + publisher), 0};
    CHECK_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME, "a/../long %s name");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == publisher) CHECK_EQ(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_SUCCESS);
    CHECK_TEXT(found, port);
    CHECK_EQ(class_of(MPI_Publish_name(service, MPI_INFO_NULL, "other")), MPI_ERR_SERVICE);
    CHECK_EQ(class_of(MPI_Unpublish_name(service, MPI_INFO_NULL, "other")), MPI_ERR_SERVICE);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(class_of(MPI_Unpublish_name(service, MPI_INFO_NULL, port)),
             rank == publisher ? MPI_SUCCESS : MPI_ERR_SERVICE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

CASE_ON(joining_leaves_the_socket_as_it_found_it, 2) {
  struct sockaddr_un address = {AF_UNIX, ""};
  snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "join-%d", getpid());
  int line = socket(AF_UNIX, SOCK_STREAM, 0);
  if (rank == 0) CHECK(bind(line, (struct sockaddr*)&address, sizeof address) == 0 && listen(line, 1) == 0);
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) line = accept(line, NULL, NULL);
  if (rank == 1) CHECK(connect(line, (struct sockaddr*)&address, sizeof address) == 0);

  MPI_Comm other;
  MPI_Comm_join(line, &other);
  int heard = -1;
  CHECK(write(line, &rank, sizeof rank) == sizeof rank && read(line, &heard, sizeof heard) == sizeof heard);
  CHECK_EQ(heard, !rank);
  CHECK_EQ(trade(rank, other), !rank);
}

CASE_ON(joining_anything_but_a_peer_is_an_error, 1) {
  return_errors();
  MPI_Comm other;
  CHECK_ERROR(MPI_Comm_join(-1, &other), MPI_ERR_ARG, "fd = -1");
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const char words[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
  CHECK(write(ends[1], words, sizeof words) == sizeof words);
  CHECK_ERROR(MPI_Comm_join(ends[0], &other), MPI_ERR_PORT, "not an MPI call");
  close(ends[1]);
  CHECK_ERROR(MPI_Comm_join(ends[0], &other), MPI_ERR_PORT, "failed");
}

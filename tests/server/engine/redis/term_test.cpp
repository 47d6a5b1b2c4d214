#include "server/engine/redis/term.hpp"

#include <gtest/gtest.h>

namespace gyre::redis {
namespace {

const ServerInfo kFirstServer{.run_id = "process", .replication_id = "0123456789abcdef0123"};

TEST(Term, IsNamedByTheReplicationIdAndSurvivesStorage) {
  const Term term = Term::begin(kFirstServer, 1000);
  const Term cautious = Term::begin({.run_id = "0"}, 1000);

  EXPECT_EQ(term.id, "0123456789abcdef");
  EXPECT_NE(cautious.id, Term::begin({.run_id = "0"}, 1000).id);
  EXPECT_EQ(Term::decode(term.encode()), term);
  EXPECT_EQ(Term::decode(cautious.encode()), cautious);
  EXPECT_EQ(Term::decode("damaged"), std::nullopt);
}

TEST(Term, LastsWhileTheSameProcessStaysMaster) {
  const Term term = Term::begin(kFirstServer, 1000);

  EXPECT_TRUE(term.continues_on(kFirstServer));
  EXPECT_TRUE(term.continues_on({.run_id = "process", .replication_id = "after a backup"}));
  EXPECT_FALSE(term.continues_on({.run_id = "process", .replication_id = "new", .promoted = true}));
  EXPECT_FALSE(term.continues_on({.run_id = "other", .replication_id = "0123456789abcdef0123"}));
}

TEST(ServerInfo, CountsOnlyReplicasThatAreInSync) {
  const ServerInfo info = ServerInfo::parse(
      "# Replication\r\nrole:master\r\n"
      "slave0:ip=a,port=1,state=online,offset=9,lag=1\r\n"
      "slave1:ip=b,port=1,state=online,offset=9,lag=2\r\n"
      "slave2:ip=c,port=1,state=wait_bgsave,offset=0,lag=0\r\n"
      "master_replid2:0000\r\n");

  EXPECT_EQ(info.replicas_in_sync, 1U);
  EXPECT_FALSE(info.promoted);
  EXPECT_FALSE(info.identifies_process());
}

}  // namespace
}  // namespace gyre::redis

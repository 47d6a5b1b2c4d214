-- A file of schema version 1, as of Unix time 1,800,000,000. Every later release must open it.
-- Never change it: a new version gets a file of its own.
PRAGMA application_id = 0x47797265;
PRAGMA user_version = 1;

CREATE TABLE streams (
  id INTEGER PRIMARY KEY, channel BLOB UNIQUE, epoch BLOB NOT NULL,
  top INTEGER NOT NULL, trimmed INTEGER NOT NULL, swept INTEGER NOT NULL,
  version INTEGER NOT NULL, version_epoch BLOB NOT NULL,
  publications_end INTEGER NOT NULL, ends INTEGER NOT NULL, due INTEGER NOT NULL
) STRICT;
CREATE INDEX streams_by_due ON streams (due);

CREATE TABLE publications (
  stream INTEGER NOT NULL, position INTEGER NOT NULL, entry BLOB NOT NULL,
  UNIQUE (stream, position)
) STRICT;

CREATE TABLE idempotency_keys (
  channel BLOB NOT NULL, key BLOB NOT NULL,
  epoch BLOB NOT NULL, position INTEGER NOT NULL, ends INTEGER NOT NULL,
  UNIQUE (channel, key)
) STRICT;
CREATE INDEX idempotency_keys_by_end ON idempotency_keys (ends);

CREATE TABLE records (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, expire_at INTEGER) STRICT;
CREATE INDEX records_by_expiry ON records (expire_at);

INSERT INTO streams VALUES (1, CAST('news' AS BLOB), CAST('abcdEFGH' AS BLOB), 42, 40, 39,
                            7, CAST('v' AS BLOB), 1800003600000, 1800007200000, 1800000000000);
-- The payloads 0, 1 and 2; the last with the user ann and the tag a=b.
INSERT INTO publications VALUES
  (1, 40, x'220130'), (1, 41, x'220131'), (1, 42, x'2201322a050a03616e6e3a060a0161120162');
INSERT INTO idempotency_keys VALUES
  (CAST('news' AS BLOB), CAST('k' AS BLOB), CAST('abcdEFGH' AS BLOB), 41, 1800000300000);
INSERT INTO records VALUES (CAST('bans-complete' AS BLOB), CAST('1' AS BLOB), NULL);

PRAGMA journal_mode = WAL;

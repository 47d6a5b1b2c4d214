-- A file of schema version 2, as of Unix time 1,800,000,000. Every later release must open it.
-- Never change it: a new version gets a file of its own.
PRAGMA application_id = 0x47797265;
PRAGMA user_version = 2;

CREATE TABLE streams (
  id INTEGER PRIMARY KEY, channel BLOB UNIQUE, epoch BLOB NOT NULL,
  top INTEGER NOT NULL, trimmed INTEGER NOT NULL, swept INTEGER NOT NULL,
  version INTEGER NOT NULL, version_epoch BLOB NOT NULL,
  publications_end INTEGER NOT NULL, ends INTEGER NOT NULL, due INTEGER NOT NULL,
  first_run INTEGER NOT NULL DEFAULT 0, last_run INTEGER NOT NULL DEFAULT 0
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

CREATE TABLE runs (
  id INTEGER PRIMARY KEY, tag BLOB NOT NULL UNIQUE,
  last_stream INTEGER NOT NULL, last_forgotten INTEGER NOT NULL
) STRICT;

CREATE TABLE boundaries (
  stream INTEGER NOT NULL, run INTEGER NOT NULL, top INTEGER NOT NULL,
  PRIMARY KEY (stream, run)
) STRICT, WITHOUT ROWID;

-- The first run published up to offset 41, and the second one more.
INSERT INTO runs VALUES (1, CAST('firstRun' AS BLOB), 1, 0), (2, CAST('laterRun' AS BLOB), 1, 0);
INSERT INTO streams VALUES (1, CAST('news' AS BLOB), CAST('firstRun500406609' AS BLOB), 42, 40, 40,
                            0, x'', 1800003600000, 1800007200000, 1800003600000, 1, 2);
INSERT INTO boundaries VALUES (1, 2, 41);
-- The payloads 1 and 2.
INSERT INTO publications VALUES (1, 41, x'220131'), (1, 42, x'220132');

PRAGMA journal_mode = WAL;

CREATE TABLE sessions (
  id INTEGER PRIMARY KEY,
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  length INTEGER NOT NULL,
  updated INTEGER NOT NULL, -- microseconds since 1970
  summary_end INTEGER NOT NULL DEFAULT 0,
  summary TEXT,
  UNIQUE (agent, name)
);
CREATE INDEX sessions_by_update ON sessions (agent, updated);

-- id is sessions.id << 32 | position: a session is one range of rows, here and in the search index.
CREATE TABLE messages (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE VIRTUAL TABLE search USING fts5 (tokens, content = '', contentless_delete = 1, tokenize = 'ascii');

CREATE TABLE tasks (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  agent TEXT NOT NULL,
  session TEXT,
  json TEXT NOT NULL
);
-- id is tasks.id << 20 | index.
CREATE TABLE entries (id INTEGER PRIMARY KEY, json TEXT NOT NULL);

-- AUTOINCREMENT, so that a key that is deleted and put again never has an old revision.
CREATE TABLE keys (
  revision INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL UNIQUE,
  expires INTEGER, -- microseconds since 1970
  value BLOB NOT NULL
);
CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires IS NOT NULL;

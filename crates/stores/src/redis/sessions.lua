-- Every operation on sessions. Redis runs a script whole, with nothing in between.
-- KEYS: the session's hash, the agent's index. ARGV: the operation, then its arguments.
local session, index = KEYS[1], KEYS[2]
local FORMAT = '1'
local operations = {}

local format, length, summary_end = unpack(redis.call('HMGET', session, 'format', 'length', 'summary_end'))
if format ~= FORMAT and redis.call('EXISTS', session) == 1 then
  return redis.error_reply('FORMAT the session is in format ' .. (format or 'none') .. ', not ' .. FORMAT)
end
length, summary_end = tonumber(length or 0), tonumber(summary_end or 0)

local function messages(first, count)
  local found = {}
  for position = first, math.min(first + count, length) - 1 do
    found[#found + 1] = redis.call('HGET', session, position)
  end
  return found
end

-- The index must last as long as its longest-lived session. A ttl of 0 is for ever.
local function renew(ttl, index_is_new)
  if ttl == '0' then
    redis.call('PERSIST', session)
    redis.call('PERSIST', index)
    return
  end
  redis.call('PEXPIRE', session, ttl)
  local left = redis.call('PTTL', index)
  if index_is_new or (left >= 0 and left < tonumber(ttl)) then
    redis.call('PEXPIRE', index, ttl)
  end
end

function operations.tail(limit)
  local found = messages(math.max(length - limit, 0), tonumber(limit))
  return { found, length, redis.call('HGET', session, 'summary'), summary_end }
end

function operations.read(from, limit)
  return messages(math.min(tonumber(from), length), tonumber(limit))
end

-- Returns where the session ended before. The messages are the arguments after the named ones.
function operations.append(ttl, receipt, expected)
  local first_message = 5
  -- The reply to an earlier try was lost.
  local applied_at = redis.call('HGET', session, 'receipt:' .. receipt)
  if applied_at then return tonumber(applied_at) end
  if #ARGV < first_message or (expected ~= '' and tonumber(expected) ~= length) then return length end

  local time = redis.call('TIME')
  local index_is_new = redis.call('EXISTS', index) == 0
  -- First, since a script that fails isn't undone, and this is the write that can fail.
  redis.call('ZADD', index, time[1] .. string.format('%06d', time[2]), session)
  redis.call('HSET', session, 'format', FORMAT)
  for at = first_message, #ARGV do
    redis.call('HSET', session, length + at - first_message, ARGV[at])
  end
  redis.call('HSET', session, 'length', length + #ARGV - first_message + 1, 'receipt:' .. receipt, length)
  renew(ttl, index_is_new)
  -- Redis doesn't tell the index when a session expires.
  for _, oldest in ipairs(redis.call('ZRANGE', index, 0, 3)) do
    if redis.call('EXISTS', oldest) == 0 then redis.call('ZREM', index, oldest) end
  end
  return length
end

function operations.set_summary(ttl, text, text_end)
  if length > 0 and tonumber(text_end) >= summary_end and tonumber(text_end) <= length then
    redis.call('HSET', session, 'summary', text, 'summary_end', text_end)
    renew(ttl, false)
  end
end

-- One page of the index, the newest first. A session that has expired has the length 0.
function operations.list(first, last)
  local page, found = redis.call('ZREVRANGE', index, first, last, 'WITHSCORES'), {}
  for at = 1, #page, 2 do
    found[#found + 1] = { page[at], redis.call('HGET', page[at], 'length') or 0, tonumber(page[at + 1]) }
  end
  return found
end

function operations.delete()
  redis.call('ZREM', index, session)
  return redis.call('UNLINK', session)
end

-- Refused by a replica or a full server as any write is, but changes nothing: the key is vacant.
function operations.check()
  redis.call('SET', index, '', 'XX')
end

return operations[ARGV[1]](ARGV[2], ARGV[3], ARGV[4])

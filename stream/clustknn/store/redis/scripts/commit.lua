#!lua
-- One shard's part of a batch. A script cannot be undone, so every check comes before the first write.
-- Returns the version of the shard's last entry, or nothing if a check fails.
local offsets, state, profiles, keys, users, descriptions, items, log, fresh, probes = unpack(KEYS)
local request, wake_channel, shard = cmsgpack.unpack(ARGV[1]), ARGV[2], ARGV[3]
local previous, rests_on = tonumber(redis.call('HGET', state, 'head')) or 0, request.rests_on

if rests_on ~= '0' and tonumber(rests_on) ~= previous and redis.call('HGET', state, 'trimmed_to') ~= rests_on
    and #redis.call('XRANGE', log, rests_on, rests_on) == 0 then
  return false
end
for _, move in ipairs(request.offsets) do
  if (tonumber(redis.call('HGET', offsets, move[1])) or 0) ~= move[2] then return false end
end
for _, profile in ipairs(request.profiles or {}) do
  local tail = redis.call('HGET', profiles, profile[1] .. 't')
  if (tail and struct.unpack('<i8', tail) or 0) ~= profile[2] then return false end
end
for _, description in ipairs(request.descriptions or {}) do
  if (redis.call('HGET', descriptions, description[1]) or '') ~= description[2] then return false end
end

for _, move in ipairs(request.offsets) do
  redis.call('HSET', offsets, move[1], move[3])
end
if not request.entry then return previous end

-- Versions follow the clock, in microseconds, so that a rollback cannot lead to one being used again.
local time = redis.call('TIME')
local version = math.max(previous + 1, time[1] * 1000000 + time[2])
redis.call('XADD', log, string.format('%.0f-0', version), 'previous', previous, 'entry', request.entry)
redis.call('HSET', state, 'head', version)
redis.call('HINCRBY', state, 'changes', request.changes)
redis.call('HINCRBY', state, 'ratings', request.added_ratings)

local function write(field, part)
  if part == '' then redis.call('HDEL', profiles, field) else redis.call('HSET', profiles, field, part) end
end
for _, profile in ipairs(request.profiles) do
  local user, read_version, body, middle, tail, id, has_ratings, sent_at = unpack(profile)
  if body then write(user .. 'b', body) end
  if middle then write(user .. 'm', middle) end
  local kept_id = has_ratings and id or ''
  write(user .. 't', struct.pack('<i8H', version, #kept_id) .. kept_id .. tail)
  if read_version == 0 then redis.call('SADD', keys, user) end
  if has_ratings then redis.call('HSETNX', users, user, id) else redis.call('HDEL', users, user) end
  if id ~= '' then redis.call('ZADD', fresh, 'LT', sent_at, id) end
end
for _, description in ipairs(request.descriptions) do
  redis.call('HSET', descriptions, description[1], description[3])
end
for first = 1, #request.item_ids, 1000 do
  redis.call('SADD', items, unpack(request.item_ids, first, math.min(first + 999, #request.item_ids)))
end
if request.probes ~= '' then
  redis.call('RPUSH', probes, request.probes)
  redis.call('LTRIM', probes, -1000, -1)
end
redis.pcall('PUBLISH', wake_channel, shard) -- only a hint, so its failure must not look like the commit's
return version

#!lua
-- One shard's part of a batch. A script cannot be undone, so every check comes before the first write.
-- Returns the version of the shard's last entry, or nothing if a check fails.
-- Lua hashes each string that it makes, so the long ones come as arguments of their own and are made once:
-- the log entry, and after it fields and values for the hash of profiles.
local offsets, state, profiles, keys, users, descriptions, items, log, fresh, probes = unpack(KEYS)
local wake_channel, shard, request, entry = ARGV[1], ARGV[2], cmsgpack.unpack(ARGV[3]), ARGV[4]
local previous, rests_on = tonumber(redis.call('HGET', state, 'head')) or 0, request.rests_on

-- A command with `values` from `first` on as its last arguments, in pieces that `unpack` can take.
local function in_bulk(command, key, values, first)
  for from = first or 1, #values, 1000 do
    redis.call(command, key, unpack(values, from, math.min(from + 999, #values)))
  end
end

if rests_on ~= '0' and tonumber(rests_on) ~= previous and redis.call('HGET', state, 'trimmed_to') ~= rests_on
    and #redis.call('XRANGE', log, rests_on, rests_on) == 0 then
  return false
end
for _, move in ipairs(request.offsets) do
  if (tonumber(redis.call('HGET', offsets, move[1])) or 0) ~= move[2] then return false end
end
local had_ratings = {}
for n, profile in ipairs(request.profiles or {}) do
  local tail = redis.call('HGET', profiles, profile[1] .. 't') or struct.pack('<i8H', 0, 0)
  local version, id_size = struct.unpack('<i8H', tail)
  if version ~= profile[2] then return false end
  had_ratings[n] = id_size > 0
end
for _, description in ipairs(request.descriptions or {}) do
  if (redis.call('HGET', descriptions, description[1]) or '') ~= description[2] then return false end
end

for _, move in ipairs(request.offsets) do
  redis.call('HSET', offsets, move[1], move[3])
end
redis.call('HSET', state, 'waiting', request.waiting)
if not entry then return previous end

-- Versions follow the clock, in microseconds, so that a rollback cannot lead to one being used again.
local time = redis.call('TIME')
local version = math.max(previous + 1, time[1] * 1000000 + time[2])
redis.call('XADD', log, string.format('%.0f-0', version), 'previous', previous, 'entry', entry)
redis.call('HSET', state, 'head', version)
redis.call('HINCRBY', state, 'changes', request.changes)
redis.call('HINCRBY', state, 'ratings', request.added_ratings)

local tails = {}
for n, profile in ipairs(request.profiles) do
  local user, read_version, tail, id, has_ratings, sent_at = unpack(profile)
  local kept_id = has_ratings and id or ''
  tails[2 * n - 1], tails[2 * n] = user .. 't', struct.pack('<i8H', version, #kept_id) .. kept_id .. tail
  if read_version == 0 then redis.call('SADD', keys, user) end
  if has_ratings and not had_ratings[n] then redis.call('HSET', users, user, id) end
  if had_ratings[n] and not has_ratings then redis.call('HDEL', users, user) end
  if id ~= '' then redis.call('ZADD', fresh, 'LT', sent_at, id) end
end
in_bulk('HSET', profiles, tails)
in_bulk('HSET', profiles, ARGV, 5)
in_bulk('HDEL', profiles, request.emptied)
in_bulk('SADD', items, request.item_ids)
for _, description in ipairs(request.descriptions) do
  redis.call('HSET', descriptions, description[1], description[3])
end
if request.probes ~= '' then
  redis.call('RPUSH', probes, request.probes)
  redis.call('LTRIM', probes, -1000, -1)
end
redis.pcall('PUBLISH', wake_channel, shard) -- only a hint, so its failure must not look like the commit's
return version

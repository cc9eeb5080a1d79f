#!lua
-- One shard's part of a batch. A script cannot be undone, so every check comes before the first write.
local offsets, state, bodies, tails, users, descriptions, items, log, fresh, probes = unpack(KEYS)
local request, wake_channel, shard = cmsgpack.unpack(ARGV[1]), ARGV[2], ARGV[3]

for _, move in ipairs(request.offsets) do
  if (tonumber(redis.call('HGET', offsets, move[1])) or 0) ~= move[2] then return 0 end
end
for _, profile in ipairs(request.profiles or {}) do
  local tail = redis.call('HGET', tails, profile[1])
  if (tail and struct.unpack('<i8', tail) or 0) ~= profile[2] then return 0 end
end
for _, description in ipairs(request.descriptions or {}) do
  if (redis.call('HGET', descriptions, description[1]) or '') ~= description[2] then return 0 end
end

for _, move in ipairs(request.offsets) do
  redis.call('HSET', offsets, move[1], move[3])
end
if not request.entry then return 1 end

-- Versions follow the clock, in microseconds, so that a rollback cannot lead to one being used again.
local time = redis.call('TIME')
local previous = tonumber(redis.call('HGET', state, 'head')) or 0
local version = math.max(previous + 1, time[1] * 1000000 + time[2])
local stamp = struct.pack('<i8', version)
redis.call('XADD', log, string.format('%.0f-0', version), 'previous', previous, 'entry', request.entry)
redis.call('HSET', state, 'head', version)
redis.call('HINCRBY', state, 'changes', request.changes)
redis.call('HINCRBY', state, 'ratings', request.added_ratings)

for _, profile in ipairs(request.profiles) do
  local user, _, body, tail, id, has_ratings, sent_at = unpack(profile)
  if body == '' then
    redis.call('HDEL', bodies, user)
  elseif body then
    redis.call('HSET', bodies, user, body)
  end
  redis.call('HSET', tails, user, stamp .. tail)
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
return 1

#!lua
-- Take users from `fresh` or, given a model time and an edition, from `later`.
local state, users, fresh, later, claimed, probes = unpack(KEYS)
local lease, limit, model_time, edition = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], ARGV[4]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local taken, scores = {}, {}

local function take(queue, due)
  local count = limit + redis.call('ZCARD', claimed)
  local found = redis.call('ZRANGE', queue, '-inf', due, 'BYSCORE', 'LIMIT', 0, count, 'WITHSCORES')
  for n = 1, #found, 2 do
    if #taken < limit and redis.call('ZADD', claimed, 'NX', now + lease, found[n]) == 1 then
      redis.call('ZREM', queue, found[n])
      redis.call('ZREM', later, found[n])
      taken[#taken + 1], scores[#scores + 1] = found[n], tonumber(found[n + 1])
    end
  end
end

-- Make the next page of users due. A sweep always runs to its end, however many editions come meanwhile.
local function sweep()
  local swept_for, cursor = unpack(redis.call('HMGET', state, 'swept_for', 'cursor'))
  if not cursor and (swept_for == edition or redis.call('EXISTS', state) == 0) then return false end
  if not cursor then redis.call('HSET', state, 'swept_for', edition) end
  local next_cursor, page = unpack(redis.call('HSCAN', users, cursor or '0', 'COUNT', limit))
  for n = 2, #page, 2 do redis.call('ZADD', later, 0, page[n]) end
  if next_cursor == '0' then redis.call('HDEL', state, 'cursor') else redis.call('HSET', state, 'cursor', next_cursor) end
  return true
end

if edition then
  local swept = redis.call('ZCOUNT', later, 0, 0) < limit and sweep()
  take(later, model_time)
  return {now + lease, taken, {}, {}, swept or #taken == limit}
end

for _, lapsed in ipairs(redis.call('ZRANGE', claimed, '-inf', now, 'BYSCORE')) do
  redis.call('ZADD', fresh, 'LT', now - lease, lapsed)
  redis.call('ZREM', claimed, lapsed)
end
take(fresh, '+inf')
return {now + lease, taken, scores, redis.call('LPOP', probes, 1000) or {}, #taken == limit}

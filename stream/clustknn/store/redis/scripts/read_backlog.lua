#!lua flags=no-writes
local state, fresh, later, claimed = unpack(KEYS)
return {
  redis.call('ZCARD', fresh) + redis.call('ZCARD', claimed),
  tonumber(redis.call('ZRANGE', fresh, 0, 0, 'WITHSCORES')[2]) or 0,
  redis.call('HEXISTS', state, 'cursor') + redis.call('ZCOUNT', later, 0, 0),
}

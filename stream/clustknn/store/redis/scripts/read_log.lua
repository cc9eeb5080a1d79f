#!lua flags=no-writes
local state, log = unpack(KEYS)
local from, count = unpack(ARGV)
return {tonumber(redis.call('HGET', state, 'head')) or 0, redis.call('XRANGE', log, from, '+', 'COUNT', count)}

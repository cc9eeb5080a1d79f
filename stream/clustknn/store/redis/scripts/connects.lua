#!lua flags=no-writes
-- Whether the log holds every entry after this version.
local state, log = unpack(KEYS)
return (redis.call('HGET', state, 'trimmed_to') or '0') == ARGV[1] or #redis.call('XRANGE', log, ARGV[1], ARGV[1]) > 0

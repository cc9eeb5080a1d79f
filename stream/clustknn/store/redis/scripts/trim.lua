#!lua flags=allow-oom
-- Only up to an entry that is there: a log that has lost it must go on showing that it does not connect.
local state, log = unpack(KEYS)
local position, first_kept, changes = unpack(ARGV)
if #redis.call('XRANGE', log, position, position) > 0 then
  redis.call('XTRIM', log, 'MINID', first_kept)
  redis.call('HSET', state, 'trimmed_to', position, 'trimmed_changes', changes)
end

#!lua flags=no-writes
-- One page of the keys of all who have a profile. A profile is never deleted, so a scan misses none.
local cursor, page = unpack(redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 2000))
local users = {}
for n = 1, #page, 2 do users[#users + 1] = page[n] end
return {cursor, table.concat(users)}

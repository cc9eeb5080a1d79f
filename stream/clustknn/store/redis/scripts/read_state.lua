#!lua flags=no-writes
local state, users = unpack(KEYS)
local function count(field) return tonumber(redis.call('HGET', state, field)) or 0 end
return {
  count('head'), count('changes'), count('trimmed_to'), count('trimmed_changes'),
  redis.call('HLEN', users), count('ratings'), count('waiting'),
}

#!lua flags=allow-oom
local fresh, later, claimed = unpack(KEYS)
local deadline = tonumber(ARGV[1])
for _, scored in ipairs(cmsgpack.unpack(ARGV[2])) do
  local user, due_again = unpack(scored)
  if tonumber(redis.call('ZSCORE', claimed, user)) == deadline then
    redis.call('ZREM', claimed, user)
    -- A sweep that came by during the claim keeps its mark: the list may be from the older model.
    if due_again > 0 then redis.call('ZADD', later, 'NX', due_again, user) end
  else
    -- The claim lapsed or was rolled back, so another scorer may have written this list too.
    redis.call('ZADD', fresh, 'NX', deadline, user)
  end
end
return redis.call('EXISTS', fresh)

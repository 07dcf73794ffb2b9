if is_settlement then
  local reserved_at, corrections = argument(4, 0, 2 ^ 53), {}
  for position = 5, #ARGV, 3 do
    local rule = rule_named(ARGV[position])
    if not rule.settles then error('the rule ' .. ARGV[position] .. ' does not settle', 0) end
    local owed = argument(position + 2, 0, 1e12) - argument(position + 1, 0, 1e12)
    corrections[#corrections + 1] = { rule = rule, owed = owed }
  end
  if #corrections ~= #KEYS then error(string.format('these rules need %d keys, not %d', #corrections, #KEYS), 0) end

  for index, correction in ipairs(corrections) do
    local rule, owed, key = correction.rule, correction.owed, KEYS[index]
    local capacity, _, charge, ready_at, give_back =
      rule.open(key, owed, rule.limit, rule.window, rule.burst, rule.sub_windows, rule.at_once)
    if owed > 0 then
      charge()
      expire(key, ready_at(capacity) - now, ttl)
    elseif owed < 0 and give_back and redis.call('EXISTS', key) == 1 then
      -- The key lives as long as it would have, since even an empty window keeps its anchor.
      local lifetime = redis.call('PTTL', key)
      give_back(-owed, reserved_at)
      if lifetime >= 0 then redis.call('PEXPIRE', key, digits(lifetime)) end
    end
  end
  return redis.status_reply('OK')
end

-- Nothing is written until every argument has been found sound.
local claims, keys_used, is_given = {}, 0, {}
for position = 3, #ARGV, 2 do
  local rule = rule_named(ARGV[position])
  local name = rule.zone or ARGV[position]
  if is_given[name] then error('the rule ' .. name .. ' is given twice', 0) end
  is_given[name] = true
  local claim = { name = name, rule = rule, key = KEYS[keys_used + 1], cost = argument(position + 1, 0, 1e12) }
  if rule.concurrent then claim.duration, claim.cost = claim.cost, 1 end
  -- Even a request that reserves nothing needs some room, or no debt would ever stop one.
  claim.reserves_nothing = rule.settles and claim.cost == 0
  if claim.reserves_nothing then claim.cost = 1 end
  claim.place = rule.place or position
  claim.ban_key = rule.ban > 0 and KEYS[keys_used + 2]
  keys_used = keys_used + (rule.ban > 0 and 2 or 1)
  claims[#claims + 1] = claim
end
if keys_used ~= #KEYS then error(string.format('these rules need %d keys, not %d', keys_used, #KEYS), 0) end
table.sort(claims, function(one, other) return one.place < other.place end)

-- Check every rule.
local refusing, rates_have_room = {}, true
for _, claim in ipairs(claims) do
  local rule = claim.rule
  claim.capacity, claim.remaining, claim.charge, claim.ready_at =
    rule.open(claim.key, claim.cost, rule.limit, rule.window, rule.burst, rule.sub_windows, rule.at_once)
  claim.left = claim.remaining()
  claim.ban_left = claim.ban_key and math.max(0, (tonumber(redis.call('GET', claim.ban_key)) or 0) - now) or 0
  if claim.ban_left > 0 or claim.cost > claim.left then
    if not rule.dry_run then refusing[#refusing + 1] = claim.name end
    if not rule.concurrent then rates_have_room = false end
  end
end

-- Charge all of them or none.
local accepted, delay = #refusing == 0, 0
for _, claim in ipairs(claims) do
  local rule = claim.rule
  if claim.ban_key and claim.ban_left == 0 and claim.cost > claim.left then
    claim.ban_left = rule.ban
    redis.call('SET', claim.ban_key, digits(now + claim.ban_left))
    expire(claim.ban_key, claim.ban_left, ttl)
  end
  local is_accepted = accepted and (rates_have_room or not rule.dry_run)
  claim.charged = claim.cost > 0 and claim.ban_left == 0
    and (is_accepted or rule.count_refused or rule.charged_first and rates_have_room)
  if accepted and claim.reserves_nothing then
    claim.charged = false
    if rule.queues then
      local _, _, take_no_place = rule.open(claim.key, 0, rule.limit, rule.window, rule.burst, 1, rule.at_once)
      delay = math.max(delay, take_no_place())
    end
  elseif claim.charged and not rule.concurrent then
    local wait = claim.charge()
    if not rule.dry_run then delay = math.max(delay, wait) end
    claim.left = math.max(0, claim.left - claim.cost)
  end
end
if not accepted then delay = 0 end

-- See what is left. A request is in flight while it waits too, so its end is known only now.
local tightest, decided_at = nil, nil
---@type number|false
local retry_after = 0
for _, claim in ipairs(claims) do
  if claim.charged and claim.rule.concurrent then
    claim.charge(now + delay + claim.duration)
    claim.left = claim.remaining()
  end
  claim.reset = claim.left < claim.capacity and claim.ready_at(claim.capacity) - now or 0
  if claim.charged then expire(claim.key, claim.reset, ttl) end

  if claim.cost > claim.capacity then
    retry_after = false
  elseif retry_after and not accepted then
    local wait = claim.cost > claim.left and claim.ready_at(claim.cost) - now or 0
    retry_after = math.max(retry_after, wait, claim.ban_left)
  end
  if claim.ban_left > 0 then claim.left, claim.reset = 0, math.max(claim.reset, claim.ban_left) end
  if claim.rule.settles then decided_at = now end
  -- This is left / capacity < tightest.left / tightest.capacity, in whole numbers.
  if not tightest or mul_div(claim.left, tightest.capacity, claim.capacity) < tightest.left then
    tightest = claim
  end
end

if not tightest then return { 1, 0, false, 0, false, false, false, refusing } end
return {
  accepted and 1 or 0, delay, tightest.left, retry_after, tightest.reset, tightest.name, tightest.capacity, refusing,
  decided_at,
}

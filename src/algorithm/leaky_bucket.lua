-- Leaky bucket: the queue is empty at "free_at" microseconds and "part" / limit of another.
-- The script only books the place. The caller must hold the request for the delay in the reply.
local capacity = burst
local stored = redis.call('HMGET', key, 'free_at', 'part')
local free_at, part = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
if free_at < now then free_at, part = now, 0 end

---@return number
local function remaining()
  -- No more time counts than a full queue takes, or the backlog could pass 2^53.
  local ahead = math.min(free_at - now, mul_div_up(burst, window, limit))
  local backlog, rest = mul_div(ahead, limit, window)
  return math.max(0, burst - backlog - mul_div_up(rest + part, 1, window))
end

---@return number delay
local function charge()
  -- The first "at_once" requests of a burst take their places, but need not wait for them.
  local head_start, head_start_part = mul_div(math.min(at_once - 1, burst), window, limit)
  local delay = math.max(0, free_at - now - head_start + (part > head_start_part and 1 or 0))
  if cost == 0 then return delay end
  local service, service_part = mul_div(cost, window, limit)
  free_at, part = free_at + service, part + service_part
  if part >= limit then free_at, part = free_at + 1, part - limit end
  if free_at > now + LONGEST_DEBT then
    local full, full_part = mul_div(burst, window, limit)
    free_at, part = smaller(free_at, part, now + LONGEST_DEBT + full, full_part)
  end
  redis.call('HSET', key, 'free_at', digits(free_at), 'part', digits(part))
  return delay
end

---@param amount number
---@return number
local function ready_at(amount)
  local allowed, allowed_part = mul_div(burst - amount, window, limit)
  return free_at - allowed + (part > allowed_part and 1 or 0)
end

-- A refund shortens the backlog. The requests that are waiting keep their times.
---@param amount number
local function give_back(amount)
  if free_at == now and part == 0 then return end
  local service, service_part = mul_div(amount, window, limit)
  free_at, part = free_at - service, part - service_part
  if part < 0 then free_at, part = free_at - 1, part + limit end
  if free_at < now then free_at, part = now, 0 end
  redis.call('HSET', key, 'free_at', digits(free_at), 'part', digits(part))
end

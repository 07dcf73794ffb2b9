local fmod = math.fmod

---@param position integer
---@param least number
---@param most number
---@param default? number
---@return number
local function argument(position, least, most, default)
  local text = ARGV[position]
  local value = default
  if text and text ~= '' then value = tonumber(text) end
  if not (value and value >= least and value <= most and value % 1 == 0) then
    -- The error is plain text, since Redis 6.2 loses the message of any other kind.
    error(string.format('ARGV[%d] must be a whole number from %.0f to %.0f', position, least, most), 0)
  end
  return value
end

-- A whole number as text. No number is passed to Redis as it is, since some versions write a round
-- one with an exponent (1e+8), which commands refuse and which a script may not read back.
---@param number number
---@return string
local function digits(number)
  return string.format('%.0f', number)
end

-- floor(a * b / c) and its remainder. Lua's numbers are doubles, exact only below 2^53, and a count
-- times microseconds can pass that; then it multiplies bit by bit, reducing as it goes.
---@param a number
---@param b number
---@param c number
---@return number quotient, number remainder
local function mul_div(a, b, c)
  local product = a * b
  if product < 9007199254740992 then
    local remainder = fmod(product, c)
    return (product - remainder) / c, remainder
  end
  local quotient, remainder = 0, 0
  local step_remainder = fmod(a, c)
  local step = (a - step_remainder) / c
  while b > 0 do
    if b % 2 == 1 then
      quotient, remainder, b = quotient + step, remainder + step_remainder, b - 1
      if remainder >= c then quotient, remainder = quotient + 1, remainder - c end
    end
    step, step_remainder, b = step * 2, step_remainder * 2, b / 2
    if step_remainder >= c then step, step_remainder = step + 1, step_remainder - c end
  end
  return quotient, remainder
end

-- ceil(a * b / c)
---@param a number
---@param b number
---@param c number
---@return number
local function mul_div_up(a, b, c)
  local quotient, remainder = mul_div(a, b, c)
  return remainder > 0 and quotient + 1 or quotient
end

-- The time that the caller gave, or else the server's.
---@param position integer
---@return number
local function time_argument(position)
  if ARGV[position] and ARGV[position] ~= '' then return argument(position, 0, 72581184e8) end
  local time = redis.call('TIME')
  return time[1] * 1e6 + time[2]
end

-- No decision rests on a key's TTL. The extra second covers clocks that differ a little.
---@param name string
---@param matters_for number in microseconds
---@param ttl number in milliseconds, or 0 to follow matters_for
local function expire(name, matters_for, ttl)
  redis.call('PEXPIRE', name, digits(ttl > 0 and ttl or mul_div_up(matters_for, 1, 1000) + 1000))
end

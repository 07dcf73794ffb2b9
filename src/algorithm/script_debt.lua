-- A bucket's debt stops growing when it would take this long to pay off: 3,653 days.
local LONGEST_DEBT = 3653 * 864e8

-- The smaller of two amounts, each of which is a whole number and a part of one.
---@param whole number
---@param part number
---@param other_whole number
---@param other_part number
---@return number whole, number part
local function smaller(whole, part, other_whole, other_part)
  if whole < other_whole or whole == other_whole and part < other_part then return whole, part end
  return other_whole, other_part
end

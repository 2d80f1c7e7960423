-- The id of the plan that an approval would apply, if there is one.
local function waiting_plan()
  local status = obj.status or {}
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == "Ready" and condition.reason == "TerraformPlannedWithChanges" and not obj.spec.planOnly then
      return (status.plan or {}).pending
    end
  end
  return nil
end

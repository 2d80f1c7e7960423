local is_suspended = obj.spec.suspend == true
return {
  approve = {displayName = "Approve plan", disabled = waiting_plan() == nil, params = {{name = "plan"}}},
  replan = {displayName = "Plan again", disabled = is_suspended},
  suspend = {displayName = "Suspend", disabled = is_suspended},
  resume = {displayName = "Resume", disabled = not is_suspended},
}

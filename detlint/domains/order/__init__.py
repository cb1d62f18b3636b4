"""Collections whose order varies, and what that order decides."""

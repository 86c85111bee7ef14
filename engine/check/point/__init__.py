"""`gradcheck`: is a gradient right at one point?"""

"""Does ``parity fix`` repair real models, and how does that compare with AutoCast?"""

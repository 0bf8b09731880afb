# The queue for --interruption-queue=plimsoll-MY-CLUSTER, and the rules that fill it.
#
#   aws cloudformation deploy --stack-name plimsoll-MY-CLUSTER --template-file interruption-queue.yaml
AWSTemplateFormatVersion: "2010-09-09"
Description: Interruption notices for Plimsoll
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: {Ref: AWS::StackName}
      MessageRetentionPeriod: 3600
      SqsManagedSseEnabled: true
  SpotAndRebalanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Capacity Reservation Instance Interruption Warning
      Targets: [{Id: plimsoll, Arn: {Fn::GetAtt: [Queue, Arn]}}]
  ShuttingDownRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail: {state: [shutting-down]}
      Targets: [{Id: plimsoll, Arn: {Fn::GetAtt: [Queue, Arn]}}]
  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: {service: [EC2], eventTypeCategory: [scheduledChange]}
      Targets: [{Id: plimsoll, Arn: {Fn::GetAtt: [Queue, Arn]}}]
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {Fn::GetAtt: [Queue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - {Fn::GetAtt: [SpotAndRebalanceRule, Arn]}
                  - {Fn::GetAtt: [ShuttingDownRule, Arn]}
                  - {Fn::GetAtt: [MaintenanceRule, Arn]}
